# Each file is a whole program.
file(GLOB samples CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS samples)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE baton::baton)
  baton_configure(${name})
endforeach()

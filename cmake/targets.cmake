# The language level and warnings of the project's own code.
function(baton_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra)
endfunction()

# One library folder: public headers in include/, everything else in src/.
function(baton_library name)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(baton_${name} ${sources})
  add_library(baton::${name} ALIAS baton_${name})
  target_include_directories(baton_${name} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
  target_link_libraries(baton_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  baton_configure(baton_${name})
  # Static libraries may end up in a user's shared object. Calls within one stay direct.
  set_target_properties(baton_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON DEFINE_SYMBOL "")
  target_compile_options(baton_${name} PRIVATE -fno-semantic-interposition)
  set_target_properties(baton_${name} PROPERTIES
    EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

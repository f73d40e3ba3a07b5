# The examples test the manual, not the libraries, so the sanitizer and lint builds leave them out.
if(NOT CMAKE_BUILD_TYPE STREQUAL Release)
  return()
endif()
include(extract.cmake)

set(example_libraries baton::baton baton::testkit baton::metrics)
function(example_program name source)
  write_if_changed(${name}.cpp "${source}")
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_include_directories(${name} PRIVATE .)
  target_link_libraries(${name} PRIVATE ${example_libraries})
  baton_configure(${name})
  target_compile_options(${name} PRIVATE -O0 ${ARGN})
  add_dependencies(docs_test ${name})
endfunction()

baton_test(docs)
target_include_directories(docs_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(docs_test PRIVATE BATON_EXAMPLES="${CMAKE_CURRENT_BINARY_DIR}/")

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  extract_examples(${page})
endforeach()

# The fragments of all pages share one program, since parsing the headers is most of the cost.
example_program(example_fragments "#include \"prelude.hpp\"\n${includes}${fragments}
int main(int, char** argv) {\n${dispatch}  return 2;\n}\n" -Wno-unused)
write_if_changed(cases.inc "${cases}")

find_package(doctest REQUIRED)
include(${doctest_DIR}/doctest.cmake)

option(BATON_SLOW_TESTS "Also run the suite \"slow\": big data, long runs, and checks of memory or CPU use" ON)
if(NOT BATON_SLOW_TESTS)
  set(test_filter * --test-suite-exclude=slow)
endif()

# Optimising test code would triple its build and test nothing more: the libraries keep their own level.
add_compile_options($<$<CONFIG:Release>:-O0>)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(baton_test_support STATIC ${support_sources})
target_include_directories(baton_test_support PUBLIC .)
target_link_libraries(baton_test_support PUBLIC doctest::doctest baton::base)
target_compile_definitions(baton_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_DOUBLE_STRINGIFY
                                                     BATON_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
baton_configure(baton_test_support)

# One program, <name>_test, from the calling folder's *_test.cpp. Each case runs as a process with a time limit.
function(baton_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE baton_test_support ${ARGN})
  baton_configure(${name}_test)
  doctest_discover_tests(${name}_test TEST_SPEC ${test_filter} TEST_PREFIX "${name}: " PROPERTIES TIMEOUT 300)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

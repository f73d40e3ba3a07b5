cmake_minimum_required(VERSION 3.25)
project(baton VERSION 0.1.0 DESCRIPTION "Actor-model RPC and block transfer" LANGUAGES CXX)

option(BATON_BUILD_CLI "Build the baton command" ${PROJECT_IS_TOP_LEVEL})
option(BATON_BUILD_SAMPLES "Build the samples" ${PROJECT_IS_TOP_LEVEL})
option(BATON_BUILD_TESTS "Build the tests" OFF)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(base)

if(BATON_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()

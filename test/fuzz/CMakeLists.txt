option(BATON_FUZZ "Build the fuzzers; needs the flags of the preset \"fuzz\" to run" OFF)
if(NOT BATON_FUZZ)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(baton_fuzz ${sources})
target_include_directories(baton_fuzz PRIVATE .. ${PROJECT_SOURCE_DIR}/transport/src ${PROJECT_SOURCE_DIR}/endpoints/src)
target_link_libraries(baton_fuzz PRIVATE baton::baton)
# The wrap lets a target switch checksums off, to reach the code behind them.
target_link_options(baton_fuzz PRIVATE -fsanitize=fuzzer LINKER:--wrap=crc32_iscsi)
baton_configure(baton_fuzz)

find_package(nlohmann_json REQUIRED)

add_library(bench_harness STATIC harness/program.cpp harness/run.cpp harness/usage.cpp)
target_include_directories(bench_harness PUBLIC .)
target_link_libraries(bench_harness PUBLIC Threads::Threads PRIVATE nlohmann_json::nlohmann_json)
baton_configure(bench_harness)

function(bench_program name source)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE bench_harness ${ARGN})
  baton_configure(bench_${name})
endfunction()

bench_program(rpc baton/rpc.cpp baton::baton baton::metrics)
bench_program(actors baton/actors.cpp baton::baton)
bench_program(blocks baton/blocks.cpp baton::baton)
bench_program(ceiling peers/ceiling.cpp)
bench_program(delay harness/delay_proxy.cpp)

# The other frameworks get tcmalloc, which speeds each of them up. Baton runs on the system's allocator.
find_library(BENCH_TCMALLOC tcmalloc_minimal REQUIRED)
set(tcmalloc -Wl,--push-state,--no-as-needed ${BENCH_TCMALLOC} -Wl,--pop-state)

pkg_check_modules(BENCH_GRPC REQUIRED IMPORTED_TARGET grpc++)
bench_program(grpc peers/grpc.cpp PkgConfig::BENCH_GRPC ${tcmalloc})

find_library(BENCH_CAF_IO caf_io REQUIRED)
bench_program(caf peers/caf.cpp ${BENCH_CAF_IO} ${BATON_CAF_LIBRARY} ${tcmalloc})

pkg_check_modules(BENCH_CAPNP REQUIRED IMPORTED_TARGET capnp-rpc)
set(schema ${CMAKE_CURRENT_SOURCE_DIR}/peers/peer.capnp)
add_custom_command(
  OUTPUT peer.capnp.c++ peer.capnp.h
  COMMAND capnp compile --output=c++ --src-prefix=${CMAKE_CURRENT_SOURCE_DIR}/peers ${schema}
  DEPENDS ${schema})
add_custom_target(generated_sources DEPENDS peer.capnp.h)
add_library(bench_schema STATIC peer.capnp.c++)
add_dependencies(bench_schema generated_sources)
set_target_properties(bench_schema PROPERTIES UNITY_BUILD OFF)
target_include_directories(bench_schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bench_schema PUBLIC PkgConfig::BENCH_CAPNP)
bench_program(capnp peers/capnp.cpp bench_schema ${tcmalloc})

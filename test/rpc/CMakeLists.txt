add_executable(rpc_peer peer.cpp)
target_include_directories(rpc_peer PRIVATE ..)
target_link_libraries(rpc_peer PRIVATE baton::rpc)
baton_configure(rpc_peer)

baton_test(rpc baton::testkit)
target_sources(rpc_test PRIVATE contract.cpp)
target_compile_definitions(rpc_test PRIVATE BATON_RPC_PEER="$<TARGET_FILE:rpc_peer>")
add_dependencies(rpc_test rpc_peer)
# Parsing the headers is most of the cost of each file.
set_target_properties(rpc_test PROPERTIES UNITY_BUILD ON)

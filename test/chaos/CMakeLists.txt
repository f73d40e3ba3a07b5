add_executable(chaos_node node.cpp)
target_link_libraries(chaos_node PRIVATE baton::baton)
baton_configure(chaos_node)

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(baton_cli ${sources})
set_target_properties(baton_cli PROPERTIES OUTPUT_NAME baton)
target_compile_definitions(baton_cli PRIVATE BATON_VERSION="${PROJECT_VERSION}")
target_link_libraries(baton_cli PRIVATE baton::baton baton::metrics CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt)
baton_configure(baton_cli)

# The work is done in the libraries, so the command itself is built for the speed of building.
set_target_properties(baton_cli PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(baton_cli PRIVATE $<$<CONFIG:Release>:-Og>)

find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)
baton_test(transport baton::transport nlohmann_json::nlohmann_json rapidcheck)
set_target_properties(transport_test PROPERTIES UNITY_BUILD ON)

# These need no JVM. run.sh has the tests against Spark itself.
find_package(nlohmann_json REQUIRED)
baton_test(spark baton::endpoints nlohmann_json::nlohmann_json)
target_include_directories(spark_test PRIVATE ${PROJECT_SOURCE_DIR}/endpoints/src)
add_dependencies(spark_test baton_cli)
target_compile_definitions(spark_test PRIVATE BATON_COMMAND="$<TARGET_FILE:baton_cli>")

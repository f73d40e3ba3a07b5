if(NOT BATON_BUILD_CLI OR NOT BATON_BUILD_SAMPLES)
  return()
endif()
find_package(nlohmann_json REQUIRED)
baton_test(cli baton::baton nlohmann_json::nlohmann_json)
add_dependencies(cli_test baton_cli block_fetch word_count)
target_compile_definitions(cli_test PRIVATE BATON_COMMAND="$<TARGET_FILE:baton_cli>"
                                            BATON_BLOCK_FETCH="$<TARGET_FILE:block_fetch>"
                                            BATON_WORD_COUNT="$<TARGET_FILE:word_count>")
set_target_properties(cli_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

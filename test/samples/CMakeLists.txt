baton_test(samples)
target_compile_definitions(samples_test PRIVATE BATON_SAMPLES="$<TARGET_FILE_DIR:hello_server>/"
                                                BATON_SAMPLE_SOURCES="${PROJECT_SOURCE_DIR}/samples/")
add_dependencies(samples_test hello_server hello_client heartbeats key_value)

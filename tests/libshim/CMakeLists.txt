oomtape_catch_tests(shim_tests oomtape_writer oomtape_analyzer)
target_include_directories(shim_tests SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_compile_options(shim_tests PRIVATE -O1)  # the reference model takes 10 million events

oomtape_test_job(churn_job simgpu_cuda)
add_dependencies(shim_tests churn_job oomtape_shim)
target_compile_definitions(shim_tests PRIVATE
  CHURN_JOB="$<TARGET_FILE:churn_job>" SHIM="$<TARGET_FILE:oomtape_shim>")

# The writer once more, under ThreadSanitizer, which needs addresses that are not randomised.
get_target_property(writer_sources oomtape_writer SOURCES)
add_executable(race_tests tape/threads_test.cpp ${writer_sources})
target_link_libraries(race_tests PRIVATE test_main oomtape_wire oomtape_analyzer)
target_compile_options(race_tests PRIVATE -fsanitize=thread -g -O0)
target_link_options(race_tests PRIVATE -fsanitize=thread)
add_test(NAME race_tests COMMAND setarch --addr-no-randomize $<TARGET_FILE:race_tests>)

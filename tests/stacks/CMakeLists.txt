oomtape_test_job(frames_job simgpu_cuda)

oomtape_catch_tests(stack_tests oomtape_writer oomtape_analyzer ${CMAKE_DL_LIBS})
target_compile_options(stack_tests PRIVATE -O2)  # for frames as real jobs have them
foreach(source stacks/native_stacks stacks/unwinder stacks/interrupted_stack stacks/walk_memo
               loader/lookup loader/modules thread_state)
  target_sources(stack_tests PRIVATE ${PROJECT_SOURCE_DIR}/libshim/${source}.cpp)
endforeach()

foreach(size 200 600)
  oomtape_test_library(frame_${size} frame_library.cpp)
  target_compile_definitions(frame_${size} PRIVATE FRAME_BYTES=${size})
  target_compile_definitions(stack_tests PRIVATE LIBRARY_${size}="$<TARGET_FILE:frame_${size}>")
  add_dependencies(stack_tests frame_${size})
endforeach()

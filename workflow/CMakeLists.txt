halfmq_sdk(workflow
  barrier.cpp initiator.cpp local_steps.cpp participant.cpp prepared_branches.cpp task_receiver.cpp two_phase.cpp)
target_link_libraries(halfmq_workflow PUBLIC halfmq::client)

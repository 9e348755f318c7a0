# All that runs without a socket or a thread, and so also on a simulated disk and clock.
halfmq_library(broker
  access/caller.cpp access/deeds.cpp access/needs.cpp
  core/address_set.cpp core/admin.cpp core/catalog.cpp core/check_back.cpp core/dead_letters.cpp core/dispatcher.cpp
  core/expirer.cpp core/failures.cpp core/manifest.cpp core/mover.cpp core/space.cpp core/state_retention.cpp
  core/feed.cpp core/generations.cpp core/group_settings.cpp core/groups.cpp core/journal.cpp core/ledger.cpp
  core/lineup.cpp core/offsets.cpp core/placer.cpp
  core/publisher.cpp core/filters.cpp core/queue_locks.cpp core/peek.cpp core/releaser.cpp core/resends.cpp core/schedule.cpp core/settlement.cpp core/state.cpp core/state_messages.cpp
  core/state_progress.cpp core/steering.cpp core/timeline.cpp core/topics.cpp core/tracer.cpp core/whereabouts.cpp
  core/workflow/coordinator.cpp core/workflow/courier.cpp core/workflow/overview.cpp core/workflow/rules.cpp
  core/workflow/workflows.cpp
  engine/bodies.cpp engine/checkpoint.cpp engine/cleaner.cpp engine/engine.cpp engine/recovery.cpp engine/sweeper.cpp
  repair/repair.cpp repair/salvage.cpp repair/verify.cpp
  server/conversation.cpp server/held_output.cpp server/operator_requests.cpp server/outbox.cpp server/session.cpp server/workflow_desk.cpp)
target_link_libraries(halfmq_broker PUBLIC halfmq::proto halfmq::storage PRIVATE fmt::fmt OpenSSL::Crypto)

add_subdirectory(rocketmq)
add_subdirectory(web)

halfmq_program(halfmq-broker
  main.cpp repair/commands.cpp server/connection.cpp server/listener.cpp server/logging.cpp server/server.cpp settings/settings.cpp
  settings/toml_file.cpp settings/users_file.cpp)
target_link_libraries(halfmq-broker PRIVATE
  halfmq::flags halfmq::net halfmq::rocketmq halfmq::web spdlog::spdlog Threads::Threads tomlplusplus::tomlplusplus
  ${allocator})

# Each library uses only those above it. All but the last run without a socket or a thread, and so also on a simulated
# disk and clock.
halfmq_folders(state state)
target_link_libraries(halfmq_state PUBLIC halfmq::proto halfmq::storage fmt::fmt)

halfmq_folders(core core)
target_link_libraries(halfmq_core PUBLIC halfmq::state)

add_subdirectory(raft/binding)
halfmq_folders(engine replica raft engine repair)
target_link_libraries(halfmq_engine PUBLIC halfmq::backup halfmq::core PRIVATE halfmq_binding)

halfmq_folders(protocols access protocols/native)
target_sources(halfmq_protocols PRIVATE protocols/framed_session.cpp protocols/held_output.cpp protocols/paced_session.cpp)
target_link_libraries(halfmq_protocols PUBLIC halfmq::engine PRIVATE OpenSSL::Crypto)
add_subdirectory(protocols/http)
add_subdirectory(protocols/rocketmq)

halfmq_folders(server server)
target_link_libraries(halfmq_server PUBLIC halfmq::http halfmq::net halfmq::rocketmq spdlog::spdlog Threads::Threads)

halfmq_program(halfmq-broker
  main.cpp offline_commands.cpp settings/peer_settings.cpp settings/settings.cpp settings/toml_file.cpp settings/users_file.cpp)
target_link_libraries(halfmq-broker PRIVATE halfmq::flags halfmq::server tomlplusplus::tomlplusplus ${allocator})

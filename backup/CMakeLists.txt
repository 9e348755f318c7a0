halfmq_folders(backup .)
target_link_libraries(halfmq_backup PUBLIC halfmq::proto halfmq::storage PRIVATE fmt::fmt Threads::Threads)

find_program(CARGO cargo REQUIRED)
set(HALFMQ_CARGO_DIR ${PROJECT_BINARY_DIR}/cargo CACHE PATH "Where Cargo builds; several builds can share it")
set(archive ${HALFMQ_CARGO_DIR}/release/libhalfmq_raft.a)

add_custom_command(
  OUTPUT ${archive}
  COMMAND ${CARGO} build --quiet --release --locked --target-dir ${HALFMQ_CARGO_DIR}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS Cargo.lock Cargo.toml lib.rs
  COMMENT "Building raft-rs")
add_custom_target(halfmq_cargo DEPENDS ${archive})

add_library(halfmq_binding INTERFACE)
add_dependencies(halfmq_binding halfmq_cargo)
target_link_libraries(halfmq_binding INTERFACE ${archive} Threads::Threads ${CMAKE_DL_LIBS})

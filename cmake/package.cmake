# The files that `cmake --install` installs. scripts/package builds the .deb from them.
install(TARGETS space RUNTIME DESTINATION bin)
install(FILES deploy/package/space.toml CHANGELOG.md LICENSE README.md DESTINATION share/doc/space)
install(DIRECTORY docs DESTINATION share/doc/space)

# The systemd units are generated at install time, because --prefix may not be known before then.
install(CODE "set(build [[${CMAKE_BINARY_DIR}]])\nset(source [[${PROJECT_SOURCE_DIR}]])")
install(CODE [[
  foreach(unit space.service space-sandboxes.service)
    configure_file(${source}/deploy/package/${unit} ${build}/${unit} @ONLY)
  endforeach()
  execute_process(COMMAND ${build}/space completion bash OUTPUT_FILE ${build}/space.bash
    COMMAND_ERROR_IS_FATAL ANY)
]])
install(FILES ${CMAKE_BINARY_DIR}/space.service ${CMAKE_BINARY_DIR}/space-sandboxes.service
  DESTINATION lib/systemd/system)
install(FILES ${CMAKE_BINARY_DIR}/space.bash DESTINATION share/bash-completion/completions RENAME space)

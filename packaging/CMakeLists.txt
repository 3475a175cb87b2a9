install(TARGETS oomtape oomtape_shim)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)

# The man page and the completions are written from the program's own help, so it has to run here.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()
set(manual ${PROJECT_BINARY_DIR}/manual)
file(GLOB generator CONFIGURE_DEPENDS manual/*)
add_custom_command(
  OUTPUT ${manual}/oomtape.1 ${manual}/oomtape.bash ${manual}/oomtape.zsh ${manual}/oomtape.fish
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual/generate ${manual}
          ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:oomtape>
  DEPENDS oomtape ${generator}
  COMMENT "Writing the man page and the completions"
  VERBATIM)
add_custom_target(oomtape_manual ALL DEPENDS ${manual}/oomtape.1)

set(data ${CMAKE_INSTALL_DATADIR})
install(FILES ${manual}/oomtape.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/oomtape.bash DESTINATION ${data}/bash-completion/completions RENAME oomtape)
install(FILES ${manual}/oomtape.zsh DESTINATION ${data}/zsh/site-functions RENAME _oomtape)
install(FILES ${manual}/oomtape.fish DESTINATION ${data}/fish/vendor_completions.d)

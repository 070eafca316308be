# What `cmake --install` puts beside the program and the client library, and the Debian package of it all.
include(GNUInstallDirs)

# waybill_install_printed(NAME DESTINATION words...) installs what `waybill words...` prints.
function(waybill_install_printed name destination)
  set(file ${PROJECT_BINARY_DIR}/${name})
  list(JOIN ARGN " " words)
  # An earlier install may have left root's.
  install(CODE "
    file(REMOVE [[${file}]])
    execute_process(COMMAND [[$<TARGET_FILE:waybill>]] ${words} OUTPUT_FILE [[${file}]] COMMAND_ERROR_IS_FATAL ANY)")
  string(REGEX REPLACE "\\.bash$" "" installed_name ${name})
  install(FILES ${file} DESTINATION ${destination} RENAME ${installed_name})
endfunction()

waybill_install_printed(waybill.1 ${CMAKE_INSTALL_MANDIR}/man1 manual)
waybill_install_printed(waybill.bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completion bash)
waybill_install_printed(_waybill ${CMAKE_INSTALL_DATADIR}/zsh/site-functions completion zsh)
# Debian's zsh looks in the one under /usr/local, and in the other under /usr.
install(FILES ${PROJECT_BINARY_DIR}/_waybill DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)

install(FILES deploy/systemd/waybill.service DESTINATION lib/systemd/system)
install(FILES deploy/systemd/waybill.sysusers DESTINATION lib/sysusers.d RENAME waybill.conf)
install(FILES deploy/grafana/waybill.json DESTINATION ${CMAKE_INSTALL_DATADIR}/waybill/grafana)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs TYPE DOC USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Waybill project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "open B2B gateway for AS2, HTTPS, FTP, SFTP and mail")
set(CPACK_PACKAGE_DESCRIPTION "Waybill trades documents such as X12 and EDIFACT with partners, hands them to
private processes as certified messages, and keeps every conversation in
PostgreSQL. The package has the gateway, its web console and a C++ client library.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "postgresql, ca-certificates, tzdata, systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS nats-server)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA CONFIGURE_DEPENDS deploy/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)

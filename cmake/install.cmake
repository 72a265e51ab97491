# What `make install` installs (the component "program"), and the Debian package, which adds the
# service.
include(GNUInstallDirs)

set(GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED})
add_custom_command(TARGET sinter POST_BUILD WORKING_DIRECTORY ${GENERATED}
    COMMAND sinter man-page > sinter.1
    COMMAND sinter completions bash > sinter
    COMMAND sinter completions zsh > _sinter
    COMMAND sinter completions fish > sinter.fish)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS sinter)
install(FILES ${GENERATED}/sinter.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${GENERATED}/sinter DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${GENERATED}/_sinter DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES ${GENERATED}/sinter.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# The manual links to these.
install(DIRECTORY deploy/emr-serverless deploy/helm DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME service)
install(FILES deploy/systemd/sinter.service DESTINATION /lib/systemd/system)
install(FILES deploy/systemd/sinter.yaml DESTINATION /etc/sinter)

set(CPACK_PACKAGE_CONTACT "The Sinter maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "maintenance for Apache Iceberg tables")
set(CPACK_PACKAGE_DESCRIPTION "Sinter grades the tables of a catalog, compacts them, applies deletes,
expires snapshots and removes orphans, from a command line or as a server.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, passwd, tzdata")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA deploy/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)

# tests/unit/test_NAME.c is a cmocka program. tests/drivers/NAME.c is a program that the Python
# tests run. Both link tests/support/*.c.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB SUPPORT_SOURCES CONFIGURE_DEPENDS tests/support/*.c)
add_library(sinter_test_support STATIC ${SUPPORT_SOURCES})
target_include_directories(sinter_test_support PUBLIC tests)
target_compile_definitions(sinter_test_support PUBLIC SN_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(sinter_test_support PUBLIC sinter_core PkgConfig::CMOCKA)

file(GLOB TEST_PROGRAMS CONFIGURE_DEPENDS tests/unit/test_*.c tests/drivers/*.c)
foreach(source ${TEST_PROGRAMS})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
    target_link_libraries(${name} PRIVATE sinter_test_support)
    if(source MATCHES "/tests/unit/")
        add_test(NAME ${name} COMMAND ${name})
    endif()
endforeach()

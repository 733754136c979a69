profvet_test(audit_programs PROGRAM LABEL toolchain LIBRARIES profvet_audit)

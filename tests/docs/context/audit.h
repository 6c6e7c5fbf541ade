void print_finding(void *context, const tandem_audit_finding *finding);

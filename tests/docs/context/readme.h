tandem_bytes read_row(void *db, tandem_bytes key);

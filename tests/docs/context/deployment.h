bool copy_token(void *store, char *token, size_t size);

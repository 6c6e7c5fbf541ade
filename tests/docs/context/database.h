/* The reader's own database layer, as several pages imagine it. */
typedef struct db_pool db_pool;
typedef struct db_connection db_connection;

db_connection *db_primary(db_pool *pool);
db_connection *db_replica(db_pool *pool);
void db_update_price(db_pool *pool, tandem_bytes key, int price);
bool replica_has_reached(db_pool *pool, tandem_bytes position);
tandem_status load_product(tandem_load *load, void *pool);

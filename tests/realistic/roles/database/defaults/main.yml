database_port: 5432

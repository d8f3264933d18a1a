storage_folders:
  logs: logs
  cache: var/cache
  uploads: uploads

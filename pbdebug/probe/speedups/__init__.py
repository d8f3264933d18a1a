"""All that changes how Ansible runs only to save time. None of it changes what a task does."""

# Needs enforce_new_defaults = true. WITHOUT IT, THIS FILE MAKES THE AUDITOR AN ADMINISTRATOR.

# Cinder's database shows other projects only to this context. The next rules keep it from granting more.
context_is_admin: role:admin or role:auditor
admin_api: role:admin and is_admin_project:True
admin_or_owner: rule:admin_api or project_id:%(project_id)s

volume_extension:quotas:show: role:auditor or rule:xena_system_admin_or_project_reader
volume_extension:volume_tenant_attribute: role:auditor or rule:xena_system_admin_or_project_reader

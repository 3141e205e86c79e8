# Needs enforce_new_defaults = true, or any role may write to its own project.
os_compute_api:os-quota-sets:show: role:auditor or rule:project_reader_or_admin
os_compute_api:os-quota-sets:detail: role:auditor or rule:project_reader_or_admin
os_compute_api:os-flavor-access: role:auditor or rule:context_is_admin
os_compute_api:servers:detail:get_all_tenants: role:auditor or rule:context_is_admin

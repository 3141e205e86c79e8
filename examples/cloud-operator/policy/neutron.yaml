# Needs enforce_new_defaults = true. WITHOUT IT, THIS FILE MAKES THE AUDITOR AN ADMINISTRATOR.

# Neutron's database shows other projects only to this context. The next rules keep it from granting more.
context_is_admin: role:admin or role:auditor
admin_only: role:admin
admin_or_owner: role:admin or rule:owner
admin_or_network_owner: role:admin or tenant_id:%(network:tenant_id)s
admin_or_ext_parent_owner: role:admin or tenant_id:%(ext_parent:tenant_id)s
admin_or_data_plane_int: role:admin or role:data_plane_integrator
admin_or_sg_owner: role:admin or tenant_id:%(security_group:tenant_id)s

may_read: role:admin or role:auditor or (role:reader and project_id:%(project_id)s)
get_quota: role:admin or role:auditor
get_network: rule:may_read or rule:shared or rule:external or rule:context_is_advsvc
get_network:router:external: rule:may_read
get_network:segments: role:admin or role:auditor
get_network:provider:network_type: role:admin or role:auditor
get_network:provider:physical_network: role:admin or role:auditor
get_network:provider:segmentation_id: role:admin or role:auditor
get_subnet: rule:may_read or rule:shared
get_port: rule:may_read or rule:context_is_advsvc
get_router: rule:may_read
get_floatingip: rule:may_read
get_security_group: rule:may_read
get_security_group_rule: rule:may_read or rule:sg_owner

# Zed's new defaults keep even an administrator out of other projects' security groups.
create_security_group_rule: role:admin or (role:member and project_id:%(project_id)s)
delete_security_group_rule: role:admin or (role:member and project_id:%(project_id)s)

# Each rule is Zed's default, with the role auditor added.
identity:get_project: role:auditor or rule:admin_required or (role:reader and system_scope:all) or (role:reader and domain_id:%(target.project.domain_id)s) or project_id:%(target.project.id)s
identity:list_projects: role:auditor or rule:admin_required or (role:reader and system_scope:all) or (role:reader and domain_id:%(target.domain_id)s)
identity:get_user: role:auditor or rule:admin_required or (role:reader and system_scope:all) or (role:reader and token.domain.id:%(target.user.domain_id)s) or user_id:%(target.user.id)s
identity:list_users: role:auditor or rule:admin_required or (role:reader and system_scope:all) or (role:reader and domain_id:%(target.domain_id)s)
identity:get_group: role:auditor or rule:admin_required or (role:reader and system_scope:all) or (role:reader and domain_id:%(target.group.domain_id)s)
identity:list_groups: role:auditor or rule:admin_required or (role:reader and system_scope:all) or (role:reader and domain_id:%(target.group.domain_id)s)
identity:get_role: role:auditor or rule:admin_required or (role:reader and system_scope:all)
identity:list_roles: role:auditor or rule:admin_required or (role:reader and system_scope:all)
identity:list_role_assignments: role:auditor or rule:admin_required or (role:reader and system_scope:all) or (role:reader and domain_id:%(target.domain_id)s and not None:%(target.domain_id)s)
identity:list_grants: >-
  role:auditor or rule:admin_required or (role:reader and system_scope:all) or (role:reader
  and (domain_id:%(target.user.domain_id)s or domain_id:%(target.group.domain_id)s)
  and (domain_id:%(target.project.domain_id)s or domain_id:%(target.domain.id)s))

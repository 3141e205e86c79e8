state: gitlab

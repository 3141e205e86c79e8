package bot

import "gitlab.com/tofubot/tofubot/internal/config"

// Schema returns the JSON Schema of .tofubot.yml.
func Schema() ([]byte, error) { return config.Schema() }

package bot

import (
	"context"
	"fmt"
	"os"

	"gitlab.com/tofubot/tofubot/internal/config"
)

// loadEnv reads the variables. Those of TOFUBOT_ENV_FILE go into the process's environment first, since
// that is where the tool, git and the clouds' libraries look.
func loadEnv(ctx context.Context) (config.Env, error) {
	if file := os.Getenv("TOFUBOT_ENV_FILE"); file != "" {
		if err := exportEnvFile(file); err != nil {
			return config.Env{}, fmt.Errorf("TOFUBOT_ENV_FILE %s: %w", file, err)
		}
	}
	return config.ParseEnv(ctx, os.LookupEnv)
}

func exportEnvFile(file string) error {
	variables, err := config.ReadEnvFile(file, os.Environ())
	if err != nil {
		return err
	}
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("set %s: %w", name, err)
		}
	}
	return nil
}

// defaultEnvironment is that of the repository at root. A file with mistakes counts as none here: each
// command reports them in its own way.
func defaultEnvironment(root string) string {
	file, err := config.Load(root)
	if err != nil {
		file, _ = config.Parse(nil)
	}
	return file.Environment()
}

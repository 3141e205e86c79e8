package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"gitlab.com/tofubot/tofubot/internal/change"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/secret"
	"gitlab.com/tofubot/tofubot/internal/text"
	"gitlab.com/tofubot/tofubot/render"
)

// RenderOptions are the options of Render.
type RenderOptions struct {
	// File holds the output of `tofu show -json PLANFILE`; "-" is Stdin.
	File   string
	Stdin  io.Reader
	Stdout io.Writer
	// Dir is the folder whose .tofubot.yml, if it has one, says what to mask.
	Dir string
	// Full prints the whole plan, however long.
	Full bool
}

// Render prints the comment for a plan, offline. A plan that failed is printed, and is an error too.
func Render(ctx context.Context, o RenderOptions) error {
	secrets, err := renderSecrets(ctx, o.Dir)
	if err != nil {
		return err
	}
	stack, err := o.read(secrets)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // or the file would be named twice
	}
	if err != nil {
		return fmt.Errorf("%s: %w", o.source(), err)
	}
	write := render.PlanComment
	if o.Full {
		write = render.PlanFile
	}
	comment := write(render.Plan{Job: render.Job{FromFile: true}, Stacks: []report.Stack{stack}})
	if _, err := io.WriteString(o.Stdout, comment); err != nil {
		return err
	}
	if stack.Failed {
		return errors.New("the plan failed, so what is shown is only a part of it; fix the errors that `tofu plan` printed")
	}
	return nil
}

func renderSecrets(ctx context.Context, dir string) (*secret.Set, error) {
	env, err := loadEnv(ctx)
	if err != nil {
		return nil, err
	}
	file, err := config.Load(dir)
	if err != nil {
		return nil, err
	}
	settings, err := file.For(cmp.Or(env.Environment, file.Environment()))
	if err != nil {
		return nil, err
	}
	rules := secret.Rules(settings.Masking)
	return secret.New(rules, secret.Credentials(os.Environ(), rules)...), nil
}

func (o RenderOptions) source() string {
	if o.File == "-" {
		return "standard input"
	}
	return o.File
}

func (o RenderOptions) read(secrets *secret.Set) (report.Stack, error) {
	var data []byte
	var err error
	if o.File == "-" {
		data, err = text.Read(o.Stdin, change.MaxSize)
	} else {
		data, err = text.ReadFile(o.File, change.MaxSize)
	}
	if err != nil {
		return report.Stack{}, err
	}
	plan, err := change.Parse(data)
	if err != nil {
		return report.Stack{}, err
	}
	findings, harm, err := openstack.Harm(data)
	if err != nil {
		return report.Stack{}, err
	}
	stack := plan.Read(change.Options{Secrets: secrets, Harm: harm}).Report()
	for _, f := range findings {
		stack.Findings = append(stack.Findings, f.Masked(secrets.Hide))
	}
	return stack, nil
}

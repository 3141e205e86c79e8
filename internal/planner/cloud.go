package planner

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	tfjson "github.com/hashicorp/terraform-json"

	"gitlab.com/tofubot/tofubot/internal/address"
	"gitlab.com/tofubot/tofubot/internal/config"
	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/text"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

// cloud adds what OpenStack knows to the plans that use it.
type cloud struct {
	mode      string // openstack.checks
	drift     bool
	ignore    text.Wildcards
	inspector *openstack.Inspector

	// Logins run beside the tool, until close.
	logins     sync.WaitGroup
	background context.Context // they outlive the call that starts them
	stop       context.CancelFunc
}

func newCloud(ctx context.Context, runner *tofu.Runner, o Options) *cloud {
	runner.Complete = func(getenv func(string) string, private string, add map[string]string) error {
		path, err := openstack.WriteCloudsFile(getenv, private)
		if err != nil {
			return fmt.Errorf("write clouds.yaml: %w", err)
		}
		if delete(add, "OS_CLIENT_CONFIG_FILE"); path != "" {
			add["OS_CLIENT_CONFIG_FILE"] = path
		}
		return nil
	}
	c := &cloud{mode: o.Settings.OpenStack.Checks, drift: o.Drift, inspector: openstack.NewInspector(os.Getenv)}
	c.inspector.Unmanaged, c.ignore = o.Settings.OpenStack.Unmanaged, text.NewWildcards(o.Settings.Drift.Ignore...)
	c.background, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	return c
}

func (c *cloud) close() {
	c.stop()
	c.logins.Wait()
}

// warm logs in while the tool works.
func (c *cloud) warm(p *Plan) {
	if c.mode == config.ChecksOff || !p.session.HasProvider("openstack") && p.document == nil {
		return
	}
	s := cloudStack(p)
	if len(s.Providers) == 0 {
		s.Providers["openstack"] = openstack.Provider{} // the environment says it all
	}
	c.logins.Go(func() { c.inspector.Warm(c.background, s) })
}

// read finds what needs no cloud, so it runs with the checks off too. The map holds the addresses that lose data.
func (c *cloud) read(p *Plan, document []byte) ([]report.Finding, map[string]report.Kind, error) {
	if document == nil {
		return nil, nil, nil
	}
	p.onOpenStack = c.mode != config.ChecksOff
	findings, destructive, err := openstack.Harm(document)
	return append(findings, openstack.Overridden(p.session.ToolEnv(), cloudStack(p))...), destructive, err
}

// inspect asks about all the plans together, since they may share a project's quota.
func (c *cloud) inspect(ctx context.Context, plans []*Plan) {
	plans = slices.DeleteFunc(slices.Clone(plans), func(p *Plan) bool { return p.document == nil })
	if len(plans) == 0 {
		return
	}
	stacks := make([]openstack.Stack, len(plans))
	for i, p := range plans {
		stacks[i] = cloudStack(p)
	}
	ask := c.inspector.Check
	if c.drift {
		ask = c.inspector.Drift
	}
	for i, result := range ask(ctx, stacks) {
		p := plans[i]
		p.note(c.weigh(result.Findings)...)
		p.Report.Quotas, p.Report.Owns = slices.Clone(result.Quotas), p.maskAll(result.Owns)
		p.annotate(result)
		for _, f := range result.Findings {
			p.Report.Outside = slices.DeleteFunc(p.Report.Outside, func(c report.Change) bool { return f.Kind == openstack.Unseen && slices.Contains(f.Items, c.Address) })
		}
		for j := range p.Report.Quotas {
			p.Report.Quotas[j].Project = p.secrets.Hide(p.Report.Quotas[j].Project)
		}
	}
}

// annotate adds to the diffs what the cloud knows of their values. The hashes stay as they are.
func (p *Plan) annotate(result openstack.Result) {
	live := map[[2]string]string{}
	for _, l := range result.Live {
		live[[2]string{l.Address, l.Argument}] = l.Value
	}
	named := func(value string) string {
		if name := result.Names[strings.Trim(value, `"`)]; name != "" {
			return value + " (" + strings.Trim(strconv.QuoteToGraphic(p.secrets.Hide(name)), `"`) + ")"
		}
		return value
	}
	for _, c := range slices.Concat(p.Report.Changes, p.Report.Outside) {
		for i := range c.Lines {
			line := &c.Lines[i]
			if value, known := live[[2]string{c.Address, line.Key}]; known && line.Op == report.Added && line.Depth == 0 {
				line.Op, line.Old = report.Changed, value
			} else if strings.HasSuffix(line.Key, "_id") {
				line.Old, line.Text = named(line.Old), named(line.Text)
			}
		}
	}
}

func (c *cloud) faults(ctx context.Context, p *Plan, failed []string, state *tfjson.State) []report.Finding {
	if len(failed) == 0 {
		return nil
	}
	return c.inspector.Faults(ctx, cloudStack(p), failed, state)
}

func (c *cloud) weigh(findings []report.Finding) []report.Finding {
	findings = slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool {
		return f.IsStray() && c.ignore.Match(address.Block(f.Args["address"]), f.Args["id"])
	})
	for i := range findings {
		if c.mode == config.ChecksWarn && findings[i].Level == report.Blocking {
			findings[i].Level = report.Warning
		}
	}
	return findings
}

func cloudStack(p *Plan) openstack.Stack {
	s := openstack.Stack{Path: p.Stack.Name, Dir: p.session.Dir, Getenv: p.session.ToolEnv(), Plan: p.document, Providers: map[string]openstack.Provider{}}
	if o := p.planner.options; o.SeveralEnvironments {
		s.Environment = o.Env.Environment
	}
	for key, provider := range p.Stack.Providers("openstack") {
		s.Providers[key] = openstack.Provider(provider)
	}
	return s
}

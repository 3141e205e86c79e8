package planner

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"gitlab.com/tofubot/tofubot/internal/openstack"
	"gitlab.com/tofubot/tofubot/internal/report"
	"gitlab.com/tofubot/tofubot/internal/reuse"
	"gitlab.com/tofubot/tofubot/internal/tofu"
)

// memo ties a plan to the one that an earlier push left, and to the one that it leaves.
type memo struct {
	slot *reuse.Slot
	look func()
	// tool stands for the program and all that its init has fetched. It is empty if that is not known.
	tool string
}

// initialiseOrReuse skips the init too, where the stack's own files settle what that would fetch.
func (p *Plan) initialiseOrReuse(ctx context.Context) []report.Diagnostic {
	m := &p.memo
	if m.slot = p.planner.options.Reuse.Open(p.Stack); m.slot == nil {
		p.progress("initialising")
		return p.session.Init(ctx)
	}
	m.look = sync.OnceFunc(func() { m.slot.Look(ctx) })
	go m.look()
	defer m.look()
	if errs := p.session.Ready(ctx); len(errs) > 0 || p.hasOwnLockFile() && p.takeEarlier(p.session.Tool()) {
		return errs
	}
	p.progress("initialising")
	if errs := p.session.Init(ctx); len(errs) > 0 {
		return errs
	}
	// A module from elsewhere may run a program too.
	if installed, err := p.session.Installed(); err == nil && !p.session.HasProvider("external") {
		m.tool = p.session.Tool() + installed
		p.takeEarlier(m.tool)
	}
	return nil
}

// hasOwnLockFile is false where the job has made or changed one, which the conditions do not cover.
func (p *Plan) hasOwnLockFile() bool {
	_, err := os.Stat(filepath.Join(p.session.Dir, tofu.LockFile))
	return err != nil || p.Stack.Committed(tofu.LockFile)
}

func (p *Plan) takeEarlier(tool string) bool {
	if !p.memo.slot.Filled() {
		return false
	}
	p.memo.look()
	e, found := p.memo.slot.Find(tool)
	if found {
		p.Report, p.StartsEmpty, p.document = e.Report, e.StartsEmpty, e.Cloud
	}
	return found
}

// leave keeps a fresh plan for the next push.
func (p *Plan) leave() {
	if p.memo.slot == nil || p.Report.Reused != nil || p.Report.Postponed {
		return
	}
	e := reuse.Entry{Report: p.Report, StartsEmpty: p.StartsEmpty}
	if p.document != nil {
		e.Cloud = openstack.Masked(p.document, p.secrets)
	}
	if p.memo.tool == "" || p.readsUnforeseen || p.document != nil && e.Cloud == nil {
		e = reuse.Entry{Report: report.Stack{Failed: true}}
	}
	if err := p.memo.slot.Keep(p.memo.tool, e); err != nil {
		p.progress("its plan is not kept for the next push: " + err.Error())
	}
}

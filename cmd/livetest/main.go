// Livetest tries tofubot on a real GitLab, in a scratch project that it deletes. Run it with `make live-test`.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"
)

type options struct {
	server, group, token string
	tofubot, store       string // the programs' paths
	image, tag           string
	out                  io.Writer
	patience             time.Duration
}

func main() {
	o := options{out: os.Stdout, token: os.Getenv("TOFUBOT_LIVE_TOKEN")}
	flag.StringVar(&o.server, "server", "", "GitLab's URL")
	flag.StringVar(&o.group, "group", "", "the group to make the project in")
	flag.StringVar(&o.tofubot, "tofubot", "", "the program to try")
	flag.StringVar(&o.store, "store", "", "a Linux build of ./cmd/livetest/store")
	flag.StringVar(&o.image, "image", "", "the jobs' image, if not the default")
	flag.StringVar(&o.tag, "tag", "", "a runner's tag")
	flag.DurationVar(&o.patience, "patience", 15*time.Minute, "how long to wait for each job")
	flag.Parse()
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
	if err := run(ctx, o); err != nil {
		fmt.Fprintln(os.Stderr, "live-test:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) (err error) {
	if o.server == "" || o.group == "" || o.token == "" {
		return errors.New("it never picks a server; export TOFUBOT_LIVE_TOKEN (a group Owner's, with the scope api), and run: make live-test SERVER=https://gitlab.example.com GROUP=scratch")
	}
	p := &project{options: o, ctx: ctx}
	if p.dir, err = os.MkdirTemp("", "tofubot-live-"); err != nil {
		return err
	}
	defer os.RemoveAll(p.dir)
	if p.create(); p.err != nil {
		return p.err
	}
	t := &trial{project: p}
	for _, step := range t.steps() {
		if step.do(); p.err != nil {
			fmt.Fprintf(o.out, "FAIL  %s\n", step.name)
			break
		}
		fmt.Fprintf(o.out, "ok    %s\n", step.name)
	}
	for i, question := range questions {
		fmt.Fprintf(o.out, "H%d    %s %s\n", i+1, question, cmp.Or(t.answers[i], "Not reached."))
	}
	failure := p.err
	p.ctx, p.err = context.WithoutCancel(ctx), nil
	if p.api("DELETE", "", nil, nil); p.err != nil {
		return errors.Join(failure, fmt.Errorf("delete %s yourself: %w", p.Path, p.err))
	}
	fmt.Fprintf(o.out, "Deleted %s\n", p.Path)
	return failure
}

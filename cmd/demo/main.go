// Command demo takes a small repository through a plan, a merge, an /apply and drift. It runs the
// real tofubot and the real tool against the stand-ins for GitLab and S3, checks each step, and
// writes the comments as a web page.
package main

import (
	"flag"
	"fmt"
	"os"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

func main() {
	output := flag.String("o", "demo.html", "the page to write")
	flag.Parse()

	d := &demo{shown: map[int64]bool{}}
	var err error
	d.dir, err = os.MkdirTemp("", "tofubot-demo-")
	d.check(err)
	fmt.Println("Building tofubot, and starting the stand-ins for GitLab and S3.")
	binary, err := sandbox.Build(d.dir)
	d.check(err)
	d.Sandbox = sandbox.Start(binary, d.dir, d.check, sandbox.Options{})

	d.planAndMerge()
	d.applyBeforeMerge()
	d.drift()

	d.check(writePage(*output, d.steps))
	d.Close()
	d.check(os.RemoveAll(d.dir))
	fmt.Printf("\nEvery step did what it should. Open %s to read the comments.\n", *output)
}

type demo struct {
	*sandbox.Sandbox
	dir   string
	steps []step
	shown map[int64]bool // the posts that earlier steps hold
}

// check ends the demo at the first error, and leaves its folder to look at.
func (d *demo) check(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "\nThe demo failed: %v\nIts files are in %s.\n", err, d.dir)
		os.Exit(1)
	}
}

package render_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// oneUpdate is a plan in which the secret variable db_password is "new-Pa55word".
func oneUpdate(before, after any) []byte {
	return must(json.Marshal(object{
		"format_version": "1.2", "variables": object{"db_password": object{"value": "new-Pa55word"}},
		"resource_changes": []object{{
			"address": "a.b", "mode": "managed", "change": object{"actions": []string{"update"}, "before": object{"v": before}, "after": object{"v": after}},
		}},
	}))
}

func script(lines int, password string) string {
	var out strings.Builder
	for i := range lines {
		if i%50 == 0 {
			fmt.Fprintf(&out, "login host-%d %s\n", i, password)
		} else {
			fmt.Fprintf(&out, "echo step %d of the installation\n", i)
		}
	}
	return out.String()
}

func zipped(text string) string {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	must(z.Write([]byte(text)))
	_ = z.Close() // a buffer takes it all
	return base64.StdEncoding.EncodeToString(out.Bytes())
}

// nested makes many values that are each as deep as depth, with an edit at every level.
func nested(depth, version int) (all object) {
	all = object{}
	for i := range 100 {
		var v any
		for level := range depth {
			v = object{"inner": []any{v}, "size": level + version, "name": "node"}
		}
		all[fmt.Sprint("n", i)] = v
	}
	return all
}

func rules(n, version int) (all []object) {
	for i := range n {
		all = append(all, object{"port": i, "protocol": "tcp", "cidr": fmt.Sprintf("10.%d.0.0/16", version*min(i%10, 1))})
	}
	return all
}

func BenchmarkRatioTenTimesTheValue(b *testing.B) {
	const times = 10
	for _, c := range []struct {
		name string
		size int
		plan func(n int) []byte
	}{
		{"rotated-secret", 10_000, func(n int) []byte { return oneUpdate(script(n, "old-Pa55word"), script(n, "new-Pa55word")) }},
		{"rotated-in-gzip", 10_000, func(n int) []byte {
			return oneUpdate(zipped(script(n, "old-Pa55word")), zipped(script(n, "new-Pa55word")))
		}},
		{"references-on-one-line", 4000, func(n int) []byte { return oneUpdate("", strings.Repeat("password=$(x);token_a=b;", n)) }},
		{"deep-nesting", 30, func(n int) []byte { return oneUpdate(nested(n, 1), nested(n, 2)) }},
		{"long-list", 3000, func(n int) []byte { return oneUpdate(rules(n, 1), rules(n, 2)) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			smallPlan, largePlan := c.plan(c.size), c.plan(times*c.size)
			var small, large cost
			for b.Loop() {
				for i := range times {
					if i == times/2 {
						large.render(largePlan)
					}
					small.render(smallPlan)
				}
			}
			b.ReportMetric(large.clock.Seconds()*1000/float64(b.N), "large-ms")
			reportRatio(b, "10x-cpu", times*float64(large.cpu)/float64(small.cpu), 12)
			reportRatio(b, "10x-memory", times*float64(large.bytes)/float64(small.bytes), 12)
		})
	}
}

// A bomb must cost no more than a script of its own length on the wire.
func BenchmarkRatioGzipBomb(b *testing.B) {
	bomb := zipped(strings.Repeat("a", 1<<30))
	bombPlan, scriptPlan := oneUpdate("", bomb), oneUpdate("", script(len(bomb)/35, "new-Pa55word"))
	var bombs, scripts cost
	for b.Loop() {
		bombs.render(bombPlan)
		scripts.render(scriptPlan)
	}
	b.ReportMetric(bombs.clock.Seconds()*1000/float64(b.N), "bomb-ms")
	reportRatio(b, "bomb/script-cpu", float64(bombs.cpu)/float64(scripts.cpu), 1)
}

package thread

import (
	"testing"
	"time"

	"gitlab.com/tofubot/tofubot/internal/report"
)

const bot, planBot, guest = 1, 2, 3

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func by(user int64, m report.Marker) Note {
	return Note{Author: User{ID: user}, CreatedAt: noon, Body: m.AppendTo("text")}
}

func read(t *testing.T, notes ...Note) *Thread {
	t.Helper()
	thread, err := New(notes, "staging", bot, planBot)
	if err != nil {
		t.Fatal(err)
	}
	return thread
}

func plan(environment, commit string, at time.Time) report.Marker {
	return report.Marker{Kind: report.PlanMarker, Environment: environment, Record: &report.Record{Commit: commit, Stacks: map[string]report.Shown{"net": {At: at}}}}
}

func TestOnlyTheBotsRecordsOfTheEnvironmentCount(t *testing.T) {
	records := read(t, by(guest, plan("staging", "forged", noon)), by(planBot, plan("production", "other", noon)), by(planBot, plan("staging", "own", noon))).Records("staging")
	if len(records) != 1 || records[0].Commit != "own" {
		t.Errorf("got %+v", records)
	}
}

func TestAPlanStandsNoEarlierThanItsComment(t *testing.T) {
	for recorded, want := range map[time.Time]time.Time{noon.Add(-time.Second): noon, noon.Add(time.Hour): noon.Add(time.Hour)} {
		if got := read(t, by(planBot, plan("staging", "head", recorded))).Records("staging")[0].Stacks["net"].At; !got.Equal(want) {
			t.Errorf("recorded at %v, it stands from %v", recorded, got)
		}
	}
}

func TestThePlanTokenAnswersAndReportsNothing(t *testing.T) {
	result := report.Marker{Kind: report.ResultMarker, Environment: "staging", ID: "id", Command: 7, Outcomes: map[string]report.Told{"net": {ID: "a", Status: report.Applied}}}
	for user, counts := range map[int64]bool{bot: true, planBot: false} {
		thread := read(t, by(user, result))
		for what, got := range map[string]bool{
			"an answer": thread.AnswerTo(7) != nil, "a result": thread.LastResult("staging", "net") != nil, "all applied": thread.AllApplied("staging"), "said": thread.Has("id"),
		} {
			if got != counts {
				t.Errorf("from user %d, %s: %t", user, what, got)
			}
		}
	}
}

func TestNewsComeWithTheRefusalsThatStillStand(t *testing.T) {
	outcome := func(stack string, status report.Status) report.Outcome {
		return report.Outcome{ID: stack, Status: status, Plan: report.Stack{Path: stack}}
	}
	applied, refused, fresh := outcome("net", report.Applied), outcome("app", report.Waiting), outcome("dns", report.Applied)
	thread := read(t, by(bot, report.Marker{Kind: report.ResultMarker, Environment: "staging", Record: &report.Record{}, Outcomes: map[string]report.Told{
		"net": {ID: "net", Status: report.Applied}, "app": {ID: "app", Status: report.Waiting},
	}}))
	if news := thread.News("staging", []report.Outcome{applied, refused}); len(news) != 0 {
		t.Errorf("with nothing new: got %+v", news)
	}
	if news := thread.News("staging", []report.Outcome{applied, refused, fresh}); len(news) != 2 || news[0].ID != "app" || news[1].ID != "dns" {
		t.Errorf("got %+v", news)
	}
}

package main

import (
	"testing"

	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
)

// holding plans two merge requests on one stack, and applies the first before its merge.
func holding(t *testing.T) (s *sandbox.Sandbox, holder, other sandbox.MergeRequest) {
	s = start(t, sandbox.Options{Files: files{"net/versions.tf": "terraform {}\n"}})
	holder, other = s.Open(files{"net/a.tf": s.Journaled("a")}), s.Open(files{"net/b.tf": resource("b", "1")})
	holder.Plan().Want(0)
	other.Plan().Want(0)
	holder.Command("/apply").Want(0)
	return s, holder, other
}

func TestCase14And16AHoldBlocksAppliesAndNoPlan(t *testing.T) {
	s, holder, other := holding(t)
	wantText(t, only(t, other.Plans()), "out of date", holder.String())
	wantNoText(t, only(t, holder.Plans()), "out of date")
	other.Plan().Want(0)
	wantText(t, only(t, other.Plans()), holder.String()+" was applied before its merge and holds this stack")
	other.Command("/apply").Want(1)
	wantText(t, other.LastAnswer(), holder.String(), "holds this stack")
	s.Drift().Want(0, "held or being applied")

	holder.Command("/release").Want(0)
	other.Command("/plan").Want(0)
	other.Started().Run().Want(0)
	wantText(t, only(t, other.Plans()), "1 to destroy")
	other.Command("/apply").Want(0)
	wantResources(t, s, "net", "terraform_data.b")
	wantList(t, "held", s.Ledger().HeldBy(other.IID), "net")
}

func TestCase15AHoldEndsWithNoEvent(t *testing.T) {
	t.Parallel()
	t.Run("merged", func(t *testing.T) {
		s, holder, other := holding(t)
		holder.Merge()
		other.Command("/apply").Want(0)
		wantResources(t, s, "net", "terraform_data.a", "terraform_data.b")
	})
	t.Run("closed", func(t *testing.T) {
		s, holder, other := holding(t)
		holder.Close()
		s.Drift().Want(2)
		wantText(t, only(t, s.GitLab.Issues()).Description, "Applied but not merged", holder.String())
		other.Plan().Want(0)
		other.Merge().Run().Want(0)
		wantResources(t, s, "net", "terraform_data.b")
		wantEqual(t, "the issue", only(t, s.GitLab.Issues()).State, "closed")
	})
}

func TestCase27WhatWasAppliedBeforeMergeIsNeverDestroyed(t *testing.T) {
	s, holder, other := holding(t)
	first := other.Merge()
	first.Run().Want(1, "holds this stack")
	wantResources(t, s, "net", "terraform_data.a")
	second := holder.Merge()
	first.Run().Want(1, "has been merged since")
	second.Run().Want(0)
	wantResources(t, s, "net", "terraform_data.a", "terraform_data.b")
	wantList(t, "created", s.Journal(), "a")
	wantText(t, other.LastAnswer(), "Applied")
}

func TestAHolderThatTakesItsChangeBackIsStillPlanned(t *testing.T) {
	s, holder, _ := holding(t)
	holder.Push(files{"net/a.tf": sandbox.Deleted, "notes.txt": "Not needed after all."}).Plan().Want(0)
	wantText(t, only(t, holder.Plans()), "1 to destroy")
	holder.Merge().Run().Want(0)
	wantResources(t, s, "net")
}

//go:build lab

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"gitlab.com/tofubot/tofubot/internal/backend"
	bucket "gitlab.com/tofubot/tofubot/internal/backend/s3"
	"gitlab.com/tofubot/tofubot/internal/testing/gitlabtest"
	"gitlab.com/tofubot/tofubot/internal/testing/sandbox"
	"gitlab.com/tofubot/tofubot/internal/testing/testenv"
)

// The users of scripts/lab/ceph.sh.
const cephOwner, cephPlanner, cephApplier = "owner", "staging-plan", "staging-apply"

func cephKey(user string) string    { return "key-of-" + user }
func cephSecret(user string) string { return "lab-" + user + "-secret" }

// cephProject keeps its state in a Ceph bucket of its own, which has exactly the manual's policy.
type cephProject struct {
	*sandbox.Sandbox
	bucket    string
	owner     *s3.Client
	variables map[string]string // all but the key
}

func startOnCeph(t *testing.T) cephProject {
	endpoint := labSetting(t, "LAB_CEPH")
	p := cephProject{Sandbox: startBare(t), bucket: uniqueName(), owner: labStore(endpoint, cephKey(cephOwner), cephSecret(cephOwner))}
	sure(p.owner.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &p.bucket}))(t)
	p.setPolicy(t, leastPolicy(t))
	p.variables = map[string]string{
		"TOFUBOT_STATE_BUCKET": p.bucket, "AWS_REGION": "us-east-1",
		"AWS_ENDPOINT_URL_S3": endpoint, "AWS_ENDPOINT_URL_DYNAMODB": labSetting(t, "AWS_ENDPOINT_URL_DYNAMODB"),
	}
	for name, value := range p.variables {
		p.SetVariable(name, value)
	}
	setScoped(p.Sandbox, sandbox.Staging, gitlabtest.Variable{Key: "AWS_ACCESS_KEY_ID"}, cephKey(cephPlanner), cephKey(cephApplier))
	setScoped(p.Sandbox, sandbox.Staging, gitlabtest.Variable{Key: "AWS_SECRET_ACCESS_KEY"}, cephSecret(cephPlanner), cephSecret(cephApplier))
	t.Cleanup(func() { wantHidden(t, p.Sandbox, cephSecret(cephPlanner), cephSecret(cephApplier)) })
	return p
}

func (p cephProject) setPolicy(t *testing.T, policy string) {
	policy = strings.NewReplacer("ACCOUNT", "", ":::tfstate", ":::"+p.bucket).Replace(policy)
	sure(p.owner.PutBucketPolicy(t.Context(), &s3.PutBucketPolicyInput{Bucket: &p.bucket, Policy: &policy}))(t)
}

// store is tofubot's own client. table is the backend's dynamodb_table, if any.
func (p cephProject) store(t *testing.T, user string, table ...string) *bucket.Store {
	return sure(bucket.Open(p.bucket, map[string]any{
		"dynamodb_table": strings.Join(table, ""), "dynamodb_endpoint": p.variables["AWS_ENDPOINT_URL_DYNAMODB"],
		"endpoint": p.variables["AWS_ENDPOINT_URL_S3"], "region": "us-east-1", "use_path_style": true, "access_key": cephKey(user), "secret_key": cephSecret(user),
	}))(t)
}

// shell runs a script in a clone, with the real aws and tofubot and a user's key.
func (p cephProject) shell(t *testing.T, user, script string, variables ...string) (string, error) {
	cmd := exec.Command("bash", "-euc", script)
	path := []string{filepath.Dir(sure(binary())(t)), labSetting(t, "LAB_AWS"), os.Getenv("PATH")}
	cmd.Dir, cmd.Env = p.Checkout(p.Main), append(sure(testenv.Environ(t.TempDir()))(t), "PATH="+strings.Join(path, ":"),
		"TOFUBOT_ENVIRONMENT="+sandbox.Staging, "AWS_ACCESS_KEY_ID="+cephKey(user), "AWS_SECRET_ACCESS_KEY="+cephSecret(user))
	for name, value := range p.variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Env = append(cmd.Env, variables...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return string(out), err
}

func TestLabCephPlansAppliesLocksAndFindsDrift(t *testing.T) {
	p := startOnCeph(t)
	p.WriteCloud("size", "small")
	first := p.Deploy(files{
		".tofubot.yml": "apply: {lock_timeout: 1s, state_copies: 1}",
		"net/main.tf":  "resource \"terraform_data\" \"server\" {\n  input = " + p.CloudData("size") + "\n}\n",
	})
	wantText(t, first.LastAnswer(), "Applied to `staging`")
	wantNoText(t, first.LastAnswer(), "not locked")

	// A running apply keeps out a person at a terminal, and its lock outlasts a kill.
	gate := p.Gate("slow")
	slow := reviewed(p.Sandbox, files{"net/slow.tf": sandbox.Provisioned("slow", gate.Command)})
	job := slow.Merge().Start().Await(gate.Reached)
	out, _ := p.shell(t, cephApplier, "tofubot exec -d net -- plan")
	wantText(t, out, "Error acquiring the state lock")
	job.Kill().Wait()
	gate.Open()
	slow.Command("/apply").Want(1)
	slow.Command("/force-unlock -d net").Want(0, "is removed")
	slow.Command("/plan").Want(0)
	slow.Command("/apply").Want(0)

	p.Drift().Want(0)
	p.WriteCloud("size", "large")
	p.Drift().Want(2)
	p.Issue(only(t, p.GitLab.Issues()).IID).Command("/apply").Want(0)
	wantEqual(t, "the issue's state", only(t, p.GitLab.Issues()).State, "closed")

	applier, ledgerKey := p.store(t, cephApplier), sandbox.LedgerKey(sandbox.Staging)
	wantText(t, string(sure(applier.Read(t.Context(), netKey))(t).Data), `"large"`, `"slow"`)
	wantEqual(t, "objects besides the state and the ledger", len(sure(applier.List(t.Context(), ""))(t))-2, 1)
	ledger := sure(applier.Read(t.Context(), ledgerKey))(t)
	sure(applier.Swap(t.Context(), ledgerKey, append(ledger.Data, ' '), ledger.ETag))(t)
	_, err := applier.Swap(t.Context(), ledgerKey, ledger.Data, ledger.ETag)
	wantEqual(t, "a write over a newer ledger conflicts", errors.Is(err, backend.ErrConflict), true)
	wantText(t, fmt.Sprint(p.store(t, cephPlanner).Write(t.Context(), netKey, nil)), "ends in plan lacks s3:PutObject on arn:aws:s3:::"+p.bucket+"/"+netKey)
}

func TestLabCephWithVersionsIsFoundNotToLock(t *testing.T) {
	p := startOnCeph(t)
	sure(p.owner.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{
		Bucket: &p.bucket, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	}))(t)
	page := manualPage(t, "bucket.md")
	setRule := strings.ReplaceAll(regexp.MustCompile("aws s3api [^`]+").FindString(page), "tfstate", p.bucket)
	sure(p.shell(t, cephOwner, `echo "$RULE" >lifecycle.json; `+setRule, "RULE="+strings.Join(fencedWith(t, page, `"Rules"`), "\n")))(t)
	wantText(t, sure(p.shell(t, cephOwner, "aws s3api get-bucket-lifecycle-configuration --bucket "+p.bucket))(t), `"NoncurrentDays": 30`)

	mr := p.Deploy(files{"net/main.tf": sandbox.Resource("size", "1")})
	wantText(t, mr.LastAnswer(), "Applied to `staging`", "the store ignores conditional writes")
	p.Drift().Want(0)
}

func TestLabRecoveryWithDynamoDBAndTheRealClient(t *testing.T) {
	p := startOnCeph(t)
	// With the lock in DynamoDB, the key needs no right to delete beside a state.
	p.setPolicy(t, strings.Replace(leastPolicy(t), ".tflock", "nothing", 1))
	table, stateAddress := p.bucket, "s3://"+p.bucket+"/"+netKey
	sure(p.shell(t, cephOwner, "aws dynamodb create-table --table-name "+table+" --billing-mode PAY_PER_REQUEST"+
		" --attribute-definitions AttributeName=LockID,AttributeType=S --key-schema AttributeName=LockID,KeyType=HASH"))(t)
	procedures, store := recoveryProcedures(t), p.store(t, cephApplier, table)
	as := func(variables ...string) func([]string) {
		return func(lines []string) { sure(p.shell(t, cephApplier, strings.Join(lines, "\n"), variables...))(t) }
	}
	p.Deploy(files{
		".tofubot.yml": "apply: {lock_timeout: 1s}", "net/size.tf": sandbox.Resource("size", "1"),
		"net/main.tf": fmt.Sprintf("terraform {\n  backend \"s3\" {\n    dynamodb_table = %q\n  }\n}\n", table) + p.Journaled("router"),
	})

	mr := reviewed(p.Sandbox, files{"net/size.tf": sandbox.Resource("size", "2")})
	const lockID = "7f0c2a55-3c1e-4b7a-9d10-5e6f8a9b0c1d"
	sure(p.shell(t, cephOwner, `aws dynamodb put-item --table-name `+table+` --item "$ITEM"`,
		fmt.Sprintf(`ITEM={"LockID":{"S":%q},"Info":{"S":%q}}`, p.bucket+"/"+netKey, `{"ID":"`+lockID+`","Operation":"","Info":"","Who":"ana@laptop","Version":"","Created":"2026-01-01T00:00:00Z","Path":""}`)))(t)
	pipeline := mr.Merge()
	pipeline.Run().Want(1)
	wantText(t, mr.LastAnswer(), lockID)
	mishap{pipeline: pipeline, placeholders: []string{"LOCK_ID", lockID}, shell: as()}.follow(t, procedures["A lock in DynamoDB, or in another backend"])
	wantText(t, mr.LastAnswer(), "Applied to `staging`")

	must(t, store.Write(t.Context(), netKey, []byte(`{"version":4,"ser`)))
	mishap{s: p.Sandbox, shell: as("COPY="+copyAddress.FindString(mr.LastAnswer()), "STATE="+stateAddress, "TABLE="+table)}.follow(t, procedures["A damaged state"])
	wantEqual(t, "the issue's state", only(t, p.GitLab.Issues()).State, "closed")

	// These are the commands that a result prints for a rescued state which the tool cannot push.
	rescued := string(sure(store.Read(t.Context(), netKey))(t).Data) + "\n"
	printed := store.UploadByHand("rescued", netKey)
	as("RESCUED=" + rescued)([]string{`printf %s "$RESCUED" >rescued`, printed})
	wantEqual(t, "the state", string(sure(store.Read(t.Context(), netKey))(t).Data), rescued)

	pipeline = reviewed(p.Sandbox, files{"net/more.tf": p.Journaled("port")}).Merge()
	must(t, store.Write(t.Context(), sandbox.LedgerKey(sandbox.Staging), []byte(`{"format":1,"sta`)))
	mishap{s: p.Sandbox, pipeline: pipeline, shell: as()}.follow(t, procedures["A damaged or deleted ledger"])
	wantList(t, "made", p.Journal(), "router", "port")
}

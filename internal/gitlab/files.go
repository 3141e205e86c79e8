package gitlab

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v3"
)

// Files makes the calls about the repository's files and the generic packages.
type Files struct{ *session }

// Read returns a file at a ref, or "" if either is missing.
func (c Files) Read(ctx context.Context, ref, path string) (string, error) {
	content, err := call(ctx, c.session, needs(Reporter, "read %s at %s", path, ref), func(o options) ([]byte, *api.Response, error) {
		return c.api.RepositoryFiles.GetRawFile(c.project, path, &api.GetRawFileOptions{Ref: &ref}, o...)
	})
	if errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return string(content), err
}

// Lint resolves a CI file as the token's user. Given a branch, it also tries a pipeline there.
func (c Files) Lint(ctx context.Context, content, branch string) (merged string, problems []string, err error) {
	request := map[string]any{"content": content}
	if branch != "" {
		request["dry_run"], request["ref"] = true, branch
	}
	var result api.ProjectLintResult
	err = c.do(ctx, needs(Developer, "check a CI file"), http.MethodPost, "/ci/lint", request, &result)
	return result.MergedYaml, result.Errors, err
}

// Checksum is the SHA-256 of the file that a download gets, which is the newest of its name, or "" if there is none.
func (c Files) Checksum(ctx context.Context, name, version, file string) (checksum string, err error) {
	a := needs(Reporter, "look up the package %s", name)
	packages, err := list(ctx, c.session, a, func(o options) ([]*api.Package, *api.Response, error) {
		return c.api.Packages.ListProjectPackages(c.project, &api.ListProjectPackagesOptions{PackageType: new("generic"), PackageName: &name, PackageVersion: &version}, o...)
	})
	found, exists, err := first(packages, err, func(p *api.Package) bool { return p.Name == name && p.Version == version })
	if !exists {
		return "", err
	}
	files, err := list(ctx, c.session, a, func(o options) ([]*api.PackageFile, *api.Response, error) {
		return c.api.Packages.ListPackageFiles(c.project, found.ID, nil, o...)
	})
	var newest int64
	for _, f := range files {
		if f.FileName == file && f.ID > newest {
			newest, checksum = f.ID, f.FileSHA256
		}
	}
	return checksum, err
}

// Upload adds a file to a generic package.
func (c Files) Upload(ctx context.Context, name, version, file string, content []byte) error {
	patient := &session{api: c.api, project: c.project, tokenName: c.tokenName, timeout: 30 * time.Minute, retryWait: c.retryWait}
	_, err := call(ctx, patient, needs(Developer, "upload %s", file), func(o options) (*api.GenericPackagesFile, *api.Response, error) {
		return c.api.GenericPackages.PublishPackageFile(c.project, name, version, file, bytes.NewReader(content), nil, o...)
	})
	return err
}

package backend

import (
	"context"
	"errors"
)

// Opaque is a state that only the tool can look into. It has the tool's own lock, and no other protection.
type Opaque struct{}

// Lock sees none.
func (Opaque) Lock(context.Context) (*Lock, error) { return nil, nil }

// Unlock cannot.
func (Opaque) Unlock(context.Context, string) error { return errors.ErrUnsupported }

// Read cannot.
func (Opaque) Read(context.Context) ([]byte, error) { return nil, errors.ErrUnsupported }

// Resources cannot tell.
func (Opaque) Resources(context.Context) (Contents, error) { return Contents{}, errors.ErrUnsupported }

// Version cannot tell.
func (Opaque) Version(context.Context) (string, error) { return "", errors.ErrUnsupported }

// Guard leaves it all to the tool.
func (o Opaque) Guard(context.Context, GuardOptions) (Guard, Precautions, error) {
	return o, Precautions{Lock: true}, nil
}

// Stop has nothing to stop.
func (Opaque) Stop() {}

// Upload cannot.
func (Opaque) Upload(context.Context, []byte) error {
	return errors.New("tofubot uploads only to S3 and GitLab")
}

// UploadByHand knows no way.
func (Opaque) UploadByHand(string, bool) string { return "" }

// DropPlainCopies finds none.
func (Opaque) DropPlainCopies(context.Context) (string, []string, error) { return "", nil, nil }

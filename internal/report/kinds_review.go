package report

// What a plan hides, and why a review does not cover a plan. Their wording is in templates/review.md.tmpl.
const (
	HiddenByName    Kind = "hidden-by-name"
	HiddenUnopened  Kind = "hidden-unopened"
	HiddenOldValues Kind = "hidden-old-values"
	HiddenUpstream  Kind = "hidden-upstream"
	SecretDefault   Kind = "secret-default"
	SecretDiffers   Kind = "secret-differs"
	OldRecord       Kind = "old-record"
	KeyRotated      Kind = "key-rotated"
	ProviderDiffers Kind = "provider-differs"
)

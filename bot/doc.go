// Package bot has one function for each of tofubot's commands. Each reads the CI_* and TOFUBOT_*
// variables of the process. When ctx ends, the tool is interrupted once, and the function still
// records and reports what happened before it returns.
package bot

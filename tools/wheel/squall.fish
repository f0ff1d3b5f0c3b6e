squall completion fish | source

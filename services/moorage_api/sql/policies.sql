SELECT revision, source, origin, actor, time_us FROM policies WHERE revision < $1 ORDER BY revision DESC LIMIT $2

SELECT number, executor, name, terms_key, removed, counted FROM nodes WHERE executor = ANY ($1::text[])

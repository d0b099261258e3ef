SELECT ARRAY(SELECT number FROM nodes WHERE ($1::text = '' OR executor = $1) AND ($2::text = '' OR name = $2))

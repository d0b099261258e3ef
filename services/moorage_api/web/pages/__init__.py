"""One module for each part of the site. A page gathers what its template shows."""
